// Package democonf hands the demo its built-in settings. Only package conf can embed
// conf/application.conf, and this keeps it out of that package's API.
package democonf

// Load returns the settings as a *conf.Config, a type that cannot be named here since conf
// imports this package. It is set once, when conf is initialized.
var Load func() (any, error)
