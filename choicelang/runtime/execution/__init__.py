"""Running kernels on threads, and jobs on processes or a Dask cluster."""
