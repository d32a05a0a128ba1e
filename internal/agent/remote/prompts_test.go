package remote

import "testing"

func TestWhatAQuestionAsksFor(t *testing.T) {
	for want, questions := range map[topic][]string{
		aboutPassword: {"me@lab's password: ", "(me@codebox) Password: ", "token@new-gpu's password: ", "(me@lab) 密码：", "Password for me@LAB.EXAMPLE: "},
		aboutOwnKey:   {"Enter passphrase for key '/home/me/.ssh/id_rsa': ", "Enter PIN for ED25519-SK key /home/me/.ssh/id: "},
		aboutHostKey: {
			"The authenticity of host 'lab' can't be established.\nAre you sure you want to continue connecting (yes/no/[fingerprint])? ",
			"Are you sure you want to continue connecting (yes/no)? ", "Please type 'yes', 'no' or the fingerprint: ",
		},
		aboutOther: {
			"(me@lab) Verification code: ", "Passcode or option (1-2): ", "One-time password (OATH) for `me': ",
			"Password + OTP: ", "(me@lab) New password: ", "请输入动态口令：", "Second Factor: ",
		},
	} {
		for _, question := range questions {
			if got := topicOf(question); got != want {
				t.Errorf("%q: got %d, want %d", question, got, want)
			}
		}
	}
}

func TestTheCommandLineForADestination(t *testing.T) {
	for destination, want := range map[string]string{
		"gpu01": "ssh gpu01", "me@gpu01:2222": "ssh -p 2222 me@gpu01", "me@corp@[::1]:22": "ssh -p 22 me@corp@::1",
		"fe80::1": "ssh fe80::1", "ssh://me@gpu01:2222": "ssh ssh://me@gpu01:2222",
	} {
		if got := CommandLineFor(destination); got != want {
			t.Errorf("%s: got %s", destination, got)
		}
	}
}
