"""The sandboxes of other machines, through Dask."""
