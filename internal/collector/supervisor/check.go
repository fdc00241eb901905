package supervisor

import (
	"context"
	"fmt"
	"os"
	"slices"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configtls"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// A preflighter is a component's configuration that can test what its Start needs,
// while another instance of the component is running.
type preflighter interface {
	Preflight(ctx context.Context) error
}

// validate detects errors without stopping the running pipelines. Beyond the `validate` command,
// it reads the files that components read in Start: a rollback would need them too.
func (s *snapshot) validate(ctx context.Context) error {
	collector, err := otelcol.NewCollector(s.settings)
	if err != nil {
		return err
	}
	if err := collector.DryRun(ctx); err != nil {
		return err
	}
	config, _, err := s.decode(ctx)
	if err != nil {
		return err
	}
	tree := pcommon.NewValueEmpty()
	_ = tree.FromRaw(s.conf.ToStringMap()) // A value of a non-JSON type is not a file name.

	var receivers, processors, exporters []component.ID
	for _, p := range config.Service.Pipelines {
		receivers, processors, exporters = append(receivers, p.Receivers...), append(processors, p.Processors...), append(exporters, p.Exporters...)
	}
	for _, section := range []struct {
		name    string
		used    []component.ID
		configs map[component.ID]component.Config
	}{
		{"extensions", config.Service.Extensions, config.Extensions}, {"receivers", receivers, config.Receivers},
		{"processors", processors, config.Processors}, {"exporters", exporters, config.Exporters},
	} {
		for _, id := range section.used {
			err := checkFiles(ctx, jsonvalue.Of(tree).Get(section.name, id.String()))
			if p, ok := section.configs[id].(preflighter); ok && err == nil {
				err = p.Preflight(ctx)
			}
			if err != nil {
				return fmt.Errorf("%s::%s: %w", section.name, id, err)
			}
		}
	}
	return nil
}

// inputFileKeys are the settings outside "tls" that name a file that must exist.
var inputFileKeys = []string{"filename", "public_keys_file", "issuer_ca_path", "trusted_keys"}

// checkFiles loads the certificates and opens the input files that settings name, at any depth.
func checkFiles(ctx context.Context, settings jsonvalue.Value) error {
	for key, member := range settings.Members() {
		var err error
		switch {
		case key == "tls":
			err = checkTLSFiles(ctx, member)
		case slices.Contains(inputFileKeys, key) && member.Str() != "":
			_, err = os.ReadFile(member.Str())
		default:
			err = checkFiles(ctx, member)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	for item := range settings.Items() {
		if err := checkFiles(ctx, item); err != nil {
			return err
		}
	}
	return nil
}

func checkTLSFiles(ctx context.Context, tls jsonvalue.Value) error {
	var config configtls.ServerConfig
	config.CAFile, config.ClientCAFile = tls.Get("ca_file").Str(), tls.Get("client_ca_file").Str()
	// A TPM key, or a pair of which one half is inline, is left to Start.
	if cert, key := tls.Get("cert_file").Str(), tls.Get("key_file").Str(); cert != "" && key != "" && !tls.Get("tpm", "enabled").Bool() {
		config.CertFile, config.KeyFile = cert, key
	}
	_, err := config.LoadTLSConfig(ctx)
	return err
}
