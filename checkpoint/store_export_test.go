package checkpoint

import (
	"context"
	"net"
)

// ReachBy has an SFTP store make its connections in memory, where time can be virtual.
func ReachBy(store Store, connect func() net.Conn) Store {
	if s, ok := store.(*sftpStore); ok {
		s.reach = func(ctx context.Context, _, _ string) (net.Conn, error) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			return connect(), nil
		}
	}
	return store
}
