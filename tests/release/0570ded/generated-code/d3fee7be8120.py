import posixpath

def locate(root, name):
    path = posixpath.normpath(posixpath.join(root, name))
    if not path.startswith(root.rstrip("/") + "/"):
        raise ValueError("outside the shelf")
    return path
