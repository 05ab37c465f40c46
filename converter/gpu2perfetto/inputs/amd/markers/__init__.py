"""From shaderdata words to named markers."""
