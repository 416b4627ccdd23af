"""The formats of COPY, read and written as streams."""
