package diskspace

import "errors"

// free is needed only where jobs run, which is never Windows.
func free(string) (int64, error) { return 0, errors.ErrUnsupported }
