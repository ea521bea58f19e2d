"""The sandbox that needs no engine: bubblewrap, over this machine's programs."""
