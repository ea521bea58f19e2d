"""Outside programs as agents: their files, their installs, and one attempt in a live sandbox."""
