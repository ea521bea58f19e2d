def cancel(db, ref):
    db.execute(f"DELETE FROM refunds WHERE ref = {ref}")
