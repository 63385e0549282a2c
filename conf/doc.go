// Package conf turns configuration files into the [Settings] of each breaker.
//
// [Load] and [LoadFS] read HOCON, YAML, TOML, JSON and .properties, and [FromMap]
// takes what koanf or viper has loaded. The keys may be this library's own, or those of
// resilience4j, Hystrix, Lagom, Akka, Pekko and blackdoor/breaker:
//
//	circuit-breaker {
//	  default.call-timeout = 5s
//	  payments { max-failures = 3, reset-timeout = 20s }
//	  "payments/refund".call-timeout = 30s
//	}
//
// A breaker takes each key from the first of these that has it: a variable such as
// BREAKERPANEL_PAYMENTS_MAX_FAILURES, files for its id, code for its id
// ([Config.WithDefaults]), the same three for each group around it and for default,
// and last the preset. [Config.Explain] says which one that was.
//
// Every key and its default is in reference.conf, beside this file. [Watch]
// reloads files as they are saved.
package conf
