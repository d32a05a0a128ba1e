package app

import (
	"cmp"
	"context"
	"errors"

	"github.com/larksuite/oapi-sdk-go/v3/scene/registration"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/login"
)

// MakeFeishuBot has the user make an app of their own by opening the address that show is given, and keeps it as a channel that obeys only them.
// server replaces Feishu's, for tests.
func (a *App) MakeFeishuBot(ctx context.Context, server string, show func(address string)) error {
	home, err := a.StateDir()
	if err != nil {
		return err
	}
	made, err := registration.RegisterApp(ctx, &registration.Options{
		Source: "snipe", Domain: server, LarkDomain: server, CreateOnly: true, AppPreset: &registration.AppPreset{Name: "snipe"},
		Addons: &registration.AppAddons{
			Scopes:    registration.AppAddonsScopes{Tenant: []string{"im:message:send_as_bot", "im:message.p2p_msg:readonly", "im:message.group_at_msg:readonly", "im:resource"}},
			Events:    registration.AppAddonsEvents{Items: registration.AppAddonsEventItems{Tenant: []string{"im.message.receive_v1"}}},
			Callbacks: registration.AppAddonsCallbacks{Items: []string{"card.action.trigger"}},
		},
		OnQRCode: func(code *registration.QRCodeInfo) { show(code.URL) },
	})
	if err == nil && (made.UserInfo == nil || made.UserInfo.OpenID == "") {
		err = errors.New("the reply does not say who has scanned the code")
	}
	if err != nil {
		return msg.BotNotMade.With("detail", err)
	}
	console := "https://open.feishu.cn"
	if made.UserInfo.TenantBrand == "lark" {
		console = "https://open.larksuite.com"
	}
	bot := login.Bot{Kind: "feishu_app", URL: cmp.Or(server, console) + "/app/" + made.ClientID, Secret: made.ClientSecret, Owner: made.UserInfo.OpenID}
	return login.BotsIn(home).Put(config.ScannedBot, bot)
}

// ForgetFeishuBot removes that channel.
func (a *App) ForgetFeishuBot() error {
	home, err := a.StateDir()
	if err != nil {
		return err
	}
	return login.BotsIn(home).Put(config.ScannedBot, login.Bot{})
}
