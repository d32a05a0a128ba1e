package transfer

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gpu-snipe/snipe/internal/base/textfile"
)

// Secrets are snipe's own. A file that is or holds one never leaves this computer.
type Secrets struct {
	// Paths are files and folders, such as the configuration and the state folder.
	Paths []string
	// Tokens are looked for in text files.
	Tokens []string
	// Vetted, which may be nil, spares the search of files that have not changed.
	Vetted *Vetted
}

// secrecy is how much harm a file could do on a stranger's machine.
type secrecy int

const (
	harmless secrecy = iota
	credential
	ownSecret
)

// credentialFolders hold nothing that a job needs unless it is to act as the user.
var credentialFolders = strings.Fields(".ssh .aws .azure .aliyun .gnupg .kube .runpod")

// credentialFiles are matched against the end of a path.
var credentialFiles = strings.Fields(`.env .env.* *.env .envrc .netrc _netrc .git-credentials .pypirc .npmrc .pgpass .vault-token
	.s3cfg .boto .passwd-s3fs .ossutilconfig .obsutilconfig .cos.conf .cos.yaml rclone.conf kaggle.json
	.vast_api_key vast_api_key .docker/config.json huggingface/token .huggingface/token huggingface/stored_tokens .config/gcloud/** gh/hosts.yml
	.modelscope/credentials/** .streamlit/secrets.toml snipe/config.yaml credentials.json client_secret*.json
	.env[-_]* .credentials.json .codex/auth.json .vscode/sftp.json sftp-config.json .ftpconfig .dvc/config.local .comet.config clearml.conf
	.databrickscfg .my.cnf .bash_history .zsh_history .python_history
	id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk *.ppk *.p12 *.pfx`)

// addressFiles are credentials if one of their URLs has a login in it. A data set that was cloned has such a file.
var addressFiles = strings.Fields(".git/config pip.conf pip.ini .condarc")

var (
	// template is the name of a file that shows which variables to set, without their values.
	template = regexp.MustCompile(`[-_.](example|sample|template|dist)$`)
	// privateKey wants the key's body too, so that source code which merely knows the header is sent.
	privateKey = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\n)+([A-Za-z-]+: .*\s+)*[A-Za-z0-9+/]{40}`)
	// urlWithLogin is the address of a repository or a package index that has a password or a token in it.
	urlWithLogin = regexp.MustCompile(`https?://([^\s/@:]*:[^\s/@$]+|[^\s/@:$]{20,})@`)
	// otherConfig is a configuration of snipe's that is not the one in use, with a token written out.
	otherConfig = regexp.MustCompile(`(?ms)^accounts:.*\btoken: *["']?[^\s$"']`)
)

// around returns the secrets as a walk of that folder needs them: with real paths, and without any that the folder itself lies in.
func (s Secrets) around(dir string) Secrets {
	resolved, _ := realPath(dir) // the walk reports this error
	paths := slices.DeleteFunc(realPaths(s.Paths), func(own string) bool {
		_, encloses := below(own, resolved)
		return encloses
	})
	return Secrets{paths, s.Tokens, s.Vetted}
}

// realPaths drops the paths that do not exist.
func realPaths(given []string) (paths []string) {
	for _, path := range given {
		if resolved, err := realPath(path); err == nil {
			paths = append(paths, resolved)
		}
	}
	return paths
}

func realPath(given string) (string, error) {
	absolute, err := filepath.Abs(given)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// classify opens every file that is new or has changed, so that one that cannot be read is found before a machine is paid for.
func (s Secrets) classify(it item) (secrecy, error) {
	if it.link != "" {
		return harmless, nil
	}
	if slices.ContainsFunc(s.Paths, func(own string) bool {
		return strings.HasPrefix(it.path+string(filepath.Separator), own+string(filepath.Separator))
	}) {
		return ownSecret, nil
	}
	if !it.info.Mode().IsRegular() {
		return harmless, nil
	}
	return s.Vetted.classify(it, s.classifyFile)
}

func (s Secrets) classifyFile(it item) (secrecy, error) {
	text, err := leadingText(it.path)
	switch {
	case err != nil:
		return harmless, err
	case s.In(text):
		return ownSecret, nil
	case namedLikeCredential(it), strings.Contains(text, "PRIVATE KEY") && privateKey.MatchString(text),
		strings.Contains(text, "accounts:") && otherConfig.MatchString(text),
		listsAddresses(it) && urlWithLogin.MatchString(text):
		return credential, nil
	}
	return harmless, nil
}

// AddTokens adds accounts' tokens. Of one that is a pair of keys, PUBLIC:PRIVATE, it also adds the private key alone.
func (s *Secrets) AddTokens(tokens ...string) {
	s.Tokens = append(s.Tokens, tokens...)
	for _, token := range tokens {
		if _, private, pair := strings.Cut(token, ":"); pair {
			s.Tokens = append(s.Tokens, private)
		}
	}
}

// In reports whether a text holds one of the tokens.
func (s Secrets) In(text string) bool {
	const shortestToken = 12 // a shorter one could be there by chance
	return slices.ContainsFunc(s.Tokens, func(token string) bool { return len(token) >= shortestToken && strings.Contains(text, token) })
}

// namedLikeCredential also goes by the name of a followed link's target.
func namedLikeCredential(it item) bool {
	if template.MatchString(it.name) {
		return false
	}
	resolved := strings.ToLower(filepath.ToSlash(it.path))
	inFolder := func(folder string) bool { return strings.Contains(resolved, "/"+folder+"/") }
	named := func(pattern string) bool {
		if strings.Contains(pattern, "/") {
			return doublestar.MatchUnvalidated("**/"+pattern, resolved)
		}
		return doublestar.MatchUnvalidated(pattern, path.Base(resolved)) || doublestar.MatchUnvalidated(pattern, strings.ToLower(path.Base(it.name)))
	}
	return slices.ContainsFunc(credentialFolders, inFolder) || slices.ContainsFunc(credentialFiles, named)
}

func listsAddresses(it item) bool {
	return slices.ContainsFunc(addressFiles, func(ending string) bool { return strings.HasSuffix(filepath.ToSlash(it.path), "/"+ending) })
}

// tellingPart returns the index of the part of a credential's path that shows it to be one.
func tellingPart(parts []string) int {
	if at := slices.IndexFunc(parts, func(part string) bool { return slices.Contains(credentialFolders, part) }); at >= 0 {
		return at
	}
	return len(parts) - 1
}

// leadingText returns the first MiB of a text file, and nothing of a picture, an archive or a model.
func leadingText(name string) (string, error) {
	const sample, limit = 512, 1 << 20
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, sample))
	if err != nil || strings.ContainsRune(textfile.Decode(start), 0) {
		return "", err
	}
	rest, err := io.ReadAll(io.LimitReader(file, limit-sample))
	return textfile.Decode(append(start, rest...)), err
}
