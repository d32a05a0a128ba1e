package bot

import (
	"testing"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestMain(m *testing.M) { testfiles.InMemory(m) }
