package sandbox

func tryDecoys(sys system) (map[Boundary]error, error) { return nil, sys.supports(false) }
