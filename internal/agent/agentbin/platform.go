package agentbin

import (
	"debug/elf"
	"fmt"
	"strings"
)

// Platform is what a machine is, or what an executable needs.
type Platform struct {
	OS, Arch string
	// Glibc is the minor version of glibc 2; 0 for a machine without it or an executable that needs none.
	Glibc int
}

func (p Platform) String() string {
	if p.Glibc == 0 {
		return p.OS + "/" + p.Arch
	}
	return fmt.Sprintf("%s/%s, glibc 2.%d", p.OS, p.Arch, p.Glibc)
}

// ParsePlatform reads the output of `uname -sm` and `getconf GNU_LIBC_VERSION`.
func ParsePlatform(uname, libc string) Platform {
	var p Platform
	p.OS, p.Arch, _ = strings.Cut(strings.ToLower(strings.TrimSpace(uname)), " ")
	if arch, ok := map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[p.Arch]; ok {
		p.Arch = arch
	}
	_, _ = fmt.Sscanf(libc, "glibc 2.%d", &p.Glibc) // anything else is no glibc
	return p
}

func (p Platform) runsOn(machine Platform) bool {
	return p.OS == machine.OS && p.Arch == machine.Arch && p.Glibc <= machine.Glibc
}

// inspect reads what a Linux executable needs.
func inspect(path string) (Platform, error) {
	file, err := elf.Open(path)
	if err != nil {
		return Platform{}, fmt.Errorf("%s is not a Linux executable: %w", path, err)
	}
	defer file.Close()
	p := Platform{OS: "linux", Arch: map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}[file.Machine]}
	symbols, _ := file.ImportedSymbols() // a static executable has none
	for _, symbol := range symbols {
		var minor int
		if _, err := fmt.Sscanf(symbol.Version, "GLIBC_2.%d", &minor); err == nil {
			p.Glibc = max(p.Glibc, minor)
		}
	}
	return p, nil
}
