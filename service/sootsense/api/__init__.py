"""What `import sootsense` offers, and what the command line calls. See docs/models.md."""
