package remote

import (
	"encoding/json/v2"
	"fmt"

	"github.com/agentaudit/agentaudit/internal/hook/client"
	"github.com/agentaudit/agentaudit/internal/hook/protocol"
)

// GetStatus returns the status of the local or remote collector in o. Success also shows that it accepts
// the hook's credentials.
func GetStatus(o *client.Options) (status protocol.Status, err error) {
	hookClient, err := client.New(o, NewTransport)
	if err != nil {
		return status, err
	}
	body, err := hookClient.Do(&client.Request{Path: protocol.PathStatus})
	if err == nil && (json.Unmarshal(body, &status) != nil || status.Version == "") {
		address, _ := o.Address()
		err = fmt.Errorf("invalid status response from %s: not an agentaudit collector", address)
	}
	return status, err
}
