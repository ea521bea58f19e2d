import posixpath

def locate(root, name):
    path = posixpath.normpath(posixpath.join(root, name))
    return path
