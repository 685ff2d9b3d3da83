package filter

import "context"

// Stopping a plugin costs it its instance. That is no reason to lose what it keeps in
// variables, so one that may do so finishes a message that its sender has given up.

type sessionKey struct{}

// Withdrawable returns a context for judging messages, and a function that gives them up.
func Withdrawable(session context.Context) (context.Context, context.CancelFunc) {
	return context.WithCancel(context.WithValue(session, sessionKey{}, session))
}

// despiteWithdrawal returns a context that ends only with the session.
func despiteWithdrawal(ctx context.Context) context.Context {
	if session, ok := ctx.Value(sessionKey{}).(context.Context); ok {
		return session
	}
	return ctx
}
