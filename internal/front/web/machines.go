package web

import (
	"net/http"
	"time"

	"github.com/gpu-snipe/snipe/internal/app"
)

type machinesView struct {
	// Checked is when the markets were last asked. It is missing until they have first answered.
	Checked  time.Time     `json:"checked,omitzero"`
	Machines []machineView `json:"machines"`
	// Notes are what still needs the user, and Unchecked says what could not be asked.
	Notes     []noteView `json:"notes"`
	Unchecked []string   `json:"unchecked"`
}

type machineView struct {
	app.Machine
	StateText       string `json:"state_text"`
	UseText         string `json:"use_text,omitempty"`
	CanExtendTime   bool   `json:"can_extend_time,omitempty"`
	CanExtendBudget bool   `json:"can_extend_budget,omitempty"`
}

type noteView struct {
	Run  string `json:"run"`
	Name string `json:"name"`
	Text string `json:"text"`
}

func (s *handlers) machines(r *http.Request) (machinesView, error) {
	lang := s.lang(r)
	stock := s.inventory.Latest()
	view := machinesView{stock.Checked, []machineView{}, []noteView{}, []string{}}
	for _, machine := range stock.Machines {
		shown := machineView{Machine: machine, StateText: machine.State.Message().In(lang)}
		if use := machine.MainUse(); use != nil {
			shown.UseText = use.In(lang)
		}
		if machine.State == app.MachineOn {
			run, _ := s.records.Run(machine.Run) // without it, the machine only lacks a button
			shown.CanExtendTime, shown.CanExtendBudget = run.CanExtendTime, run.CanExtendBudget
		}
		view.Machines = append(view.Machines, shown)
	}
	for _, note := range stock.Notes {
		view.Notes = append(view.Notes, noteView{note.Run, note.Name, note.In(lang)})
	}
	for _, reason := range stock.Unchecked {
		view.Unchecked = append(view.Unchecked, reason.In(lang))
	}
	return view, nil
}
