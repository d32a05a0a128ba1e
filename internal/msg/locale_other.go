//go:build !windows && !darwin

package msg

// systemLocale is empty where the variables are the only setting.
func systemLocale() string { return "" }
