"""The sandbox on a Docker engine, local or remote."""
