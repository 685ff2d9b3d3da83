package audit

// Drain passes the entries after q.Bookmark to send, in batches of about maxBytes. The bookmark
// moves only past those that send has taken, so after a failure or a kill some may come again.
func (q Query) Drain(maxBytes int, send func([]Entry) error) error {
	mark, err := openBookmark(q.Bookmark, q.Path)
	if err != nil {
		return err
	}
	f := q.newFollower(mark.position)
	defer f.close()
	var batch []Entry
	size := 0
	flush := func() error {
		if len(batch) > 0 {
			if err := send(batch); err != nil {
				return err
			}
		}
		batch, size = nil, 0
		return mark.save(f)
	}
	err = f.poll(func(e Entry) error {
		if size >= maxBytes { // the follower has not passed e yet
			if err := flush(); err != nil {
				return err
			}
		}
		batch, size = append(batch, e), size+len(e.Line)
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}
