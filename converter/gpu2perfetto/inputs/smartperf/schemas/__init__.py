"""Code that protos/generate.py makes from the .proto files."""
