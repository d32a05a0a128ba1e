package helper

import (
	"encoding/json"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
)

// jobFolder is the folder of the job that the call is about: the attempt's own, or one of its trials'.
func (h helper) jobFolder() protocol.Folder {
	if h.Trial == "" {
		return h.folder
	}
	return protocol.TrialFolderOf(h.Root, h.Trial)
}

func (h helper) handOut() (protocol.Receipt, error) {
	var handout protocol.Handout
	if err := json.NewDecoder(h.stdin).Decode(&handout); err != nil {
		return protocol.Receipt{}, err
	}
	if h.Peek {
		handout = protocol.Handout{TakenFrom: handout.TakenFrom}
	}
	return protocol.Backlog{Folder: h.folder}.Apply(handout, h.Now())
}
