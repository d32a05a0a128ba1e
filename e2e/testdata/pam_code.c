// A PAM module that asks for a second factor, which is always 246810.
#include <string.h>

enum { SUCCESS = 0, AUTH_ERR = 7, PROMPT_ECHO_OFF = 1 };

int pam_prompt(void *handle, int style, char **answer, const char *format, ...);

int pam_sm_authenticate(void *handle, int flags, int argc, const char **argv) {
	char *answer = 0;
	pam_prompt(handle, PROMPT_ECHO_OFF, &answer, "Verification code: ");
	return answer && strcmp(answer, "246810") == 0 ? SUCCESS : AUTH_ERR;
}

int pam_sm_setcred(void *handle, int flags, int argc, const char **argv) { return SUCCESS; }
