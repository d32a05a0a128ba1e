package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/base/home"
	"github.com/gpu-snipe/snipe/internal/model/plot"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c sweepCommands) plotCommand() *cobra.Command {
	var metrics []string
	var file string
	cmd := &cobra.Command{
		Use: "plot [RUN|SWEEP]", Short: "Draw a job's metrics, or those of a sweep's best trials", Args: cobra.MaximumNArgs(1),
		Example: `  snipe plot
  snipe plot lr --metric loss --to loss.png`,
		RunE: func(cmd *cobra.Command, args []string) error {
			draw, known := map[string]func([]plot.Chart) ([]byte, error){".png": plot.PNG, ".svg": plot.SVG}[strings.ToLower(filepath.Ext(file))]
			if file != "" && !known {
				return msg.BadPlotFile.With("file", file)
			}
			runs, err := c.app().RunsBestEffort()
			if err != nil {
				return err
			}
			curves, err := runs.Curves(cmd.Context(), optional(args))
			if err != nil {
				return err
			}
			charts, err := curves.Charts(metrics...)
			switch {
			case err != nil:
				return err
			case known:
				return c.writePicture(home.Expand(file), charts, draw)
			case c.printer.JSON:
				return c.printer.Value(charts)
			}
			width, color := 80, false
			if columns := terminalWidth(os.Stdout); columns != nil {
				width, color = columns(), colorWanted()
			}
			c.printer.Close()
			_, err = fmt.Fprint(c.printer.Out, plot.Text(charts, width, color))
			return err
		},
	}
	cmd.Flags().StringSliceVar(&metrics, "metric", nil, "draw the metrics of these `names` (default: a sweep's own, or a run's first four)")
	cmd.Flags().StringVar(&file, "to", "", "write a picture to this `file`, which ends in .png or .svg")
	return cmd
}

func (c sweepCommands) writePicture(file string, charts []plot.Chart, draw func([]plot.Chart) ([]byte, error)) error {
	picture, err := draw(charts)
	if err == nil {
		err = os.WriteFile(file, picture, 0o644)
	}
	if err != nil {
		return msg.BadFile.With("file", file, "detail", err)
	}
	c.printer.Say(msg.PlotWritten.With("file", file))
	return nil
}
