package run

import (
	"testing"

	"github.com/gpu-snipe/snipe/internal/testfiles"
)

func TestMain(m *testing.M) { testfiles.InMemory(m) }
