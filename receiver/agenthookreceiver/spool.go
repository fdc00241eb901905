package agenthookreceiver

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/hook/client"
)

const spoolInterval = 5 * time.Second

// drainSpool periodically delivers the spooled payloads of the collector's own user, in case no later hook call
// does. It uses the socket, so that the kernel identifies that user.
func drainSpool(socket string, log *zap.Logger) (stop func(), err error) {
	hookClient, err := client.New(&client.Options{Socket: socket}, nil)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for isFailing := false; ctx.Err() == nil; {
			if spool, err := hookClient.Spool(); err == nil && spool.NeedsDrain() {
				err := hookClient.Drain(ctx.Done())
				if err != nil && !isFailing && ctx.Err() == nil {
					log.Warn("Spooled hook payloads are not delivered yet", zap.Error(err))
				}
				isFailing = err != nil
			}
			select {
			case <-ctx.Done():
			case <-time.After(spoolInterval):
			}
		}
	}()
	return func() { cancel(); <-done }, nil
}
