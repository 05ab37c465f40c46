"""What readers give, and what analysis and the emitter consume. Bulk data is NumPy columns."""
