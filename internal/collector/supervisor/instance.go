package supervisor

import (
	"context"
	"errors"
	"os"
	"time"

	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/extension/extensioncapabilities"
	"go.opentelemetry.io/collector/service"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zapgrpc"
	"google.golang.org/grpc/grpclog"
)

// An instance is the running pipelines and extensions of one configuration.
type instance struct {
	*service.Service
	config      *snapshot
	startTime   time.Time
	fatalErrors chan error
}

// startInstance leaves nothing running if it fails.
func startInstance(ctx context.Context, s *snapshot) (*instance, error) {
	config, factories, err := s.decode(ctx)
	if err != nil {
		return nil, err
	}
	// Marshaling the decoded configuration masks its secrets.
	masked := confmap.New()
	if err := masked.Marshal(config); err != nil {
		return nil, err
	}
	// A component blocks on this channel, which nothing reads during a start or a shutdown.
	fatalErrors := make(chan error, 64)
	running, err := service.New(ctx, service.Settings{
		BuildInfo: s.settings.BuildInfo, ConfigSnapshot: extensioncapabilities.NewConfigSnapshot(masked, nil),
		ReceiversConfigs: config.Receivers, ReceiversFactories: factories.Receivers,
		ProcessorsConfigs: config.Processors, ProcessorsFactories: factories.Processors,
		ExportersConfigs: config.Exporters, ExportersFactories: factories.Exporters,
		ConnectorsConfigs: config.Connectors, ConnectorsFactories: factories.Connectors,
		ExtensionsConfigs: config.Extensions, ExtensionsFactories: factories.Extensions,
		TelemetryFactory: factories.Telemetry, AsyncErrorChannel: fatalErrors,
	}, config.Service)
	if err != nil {
		return nil, err
	}
	setGRPCLogger(running.Logger())
	if err := running.Start(ctx); err != nil {
		return nil, errors.Join(err, running.Shutdown(ctx))
	}
	return &instance{running, s, time.Now(), fatalErrors}, nil
}

// newStartupLogger returns the logger that is used until service::telemetry is loaded.
func newStartupLogger() *zap.Logger {
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime = zapcore.ISO8601TimeEncoder
	return zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(format), os.Stderr, zapcore.InfoLevel))
}

// setGRPCLogger sends gRPC's warnings to the collector's log, and at level debug all its messages.
func setGRPCLogger(logger *zap.Logger) {
	if logger.Level() == zapcore.InfoLevel {
		logger = logger.WithOptions(zap.IncreaseLevel(zapcore.WarnLevel))
	}
	grpclog.SetLoggerV2(grpcLogger{zapgrpc.NewLogger(logger.With(zap.Bool("grpc_log", true)))})
}

type grpcLogger struct{ grpclog.LoggerV2 }

// V disables gRPC's verbose messages, which zapgrpc would enable at level warn.
func (grpcLogger) V(verbosity int) bool { return verbosity <= 0 }
