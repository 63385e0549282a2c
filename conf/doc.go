// Package conf turns configuration files into the [Settings] of each breaker.
//
// [Load] reads HOCON, JSON, .properties and Spring YAML, in this library's own
// keys or in those of Lagom, Akka, Pekko, Hystrix and blackdoor/breaker:
//
//	circuit-breaker {
//	  default.call-timeout = 5s
//	  payments { max-failures = 3, reset-timeout = 20s }
//	  "payments/refund".call-timeout = 30s
//	}
//
// A breaker takes each key from the first of these that has it: files for its id,
// code for its id ([Config.WithDefaults]), the same two for each group around it
// and for default, and last the preset. [Config.Explain] says which one that was.
//
// Every key and its default is in reference.conf, beside this file. [Watch]
// reloads files as they are saved.
package conf
