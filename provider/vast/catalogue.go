package vast

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// Models has no memory sizes: only offers tell them, and one name can come in several.
func (a *account) Models(ctx context.Context) ([]provider.Model, error) {
	const path = "/api/v0/gpu_names/unique/"
	return wire.Cached(a.client, path, func() (models []provider.Model, err error) {
		var list struct {
			Names []string `json:"gpu_names"`
		}
		err = a.read(ctx, http.MethodGet, path, nil, &list, func() bool { return len(list.Names) > 0 })
		for _, name := range list.Names {
			models = append(models, provider.Model{Name: name})
		}
		return models, err
	})
}

// countries are the codes of ISO 3166-1. A code that is none, such as UK, would be hunted for ever.
var countries = strings.Fields(`
	AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS BT BV BW BY BZ
	CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG EH ER ES ET FI FJ FK FM FO FR
	GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK HM HN HR HT HU ID IE IL IM IN IO IQ IR IS IT JE JM JO JP
	KE KG KH KI KM KN KP KR KW KY KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO MP MQ MR MS MT
	MU MV MW MX MY MZ NA NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT PW PY QA RE RO RS RU RW
	SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG TH TJ TK TL TM TN TO TR TT TV TW TZ
	UA UG UM US UY UZ VA VC VE VG VI VN VU WF WS YE YT ZA ZM ZW`)

func countryCodes(names []string) ([]string, error) {
	var codes []string
	for _, name := range names {
		code := strings.ToUpper(name)
		if !slices.Contains(countries, code) {
			return nil, &provider.NameError{Field: "region", Name: name, Known: slices.Clone(countries)}
		}
		codes = append(codes, code)
	}
	return codes, nil
}

// countryOf returns the code that ends a location such as "Ontario, CA", or "" if there is none.
func countryOf(location string) string {
	if code := strings.TrimSpace(location[strings.LastIndex(location, ",")+1:]); len(code) == 2 {
		return strings.ToUpper(code)
	}
	return ""
}
