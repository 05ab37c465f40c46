"""What the compiled loops share. A module that imports `cython` is compiled; none runs uncompiled."""
