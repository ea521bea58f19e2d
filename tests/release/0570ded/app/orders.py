def find(db, ref):
    return db.execute("SELECT * FROM orders WHERE ref = '" + ref + "'")
