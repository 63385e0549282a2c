// Package hocon reads HOCON, the configuration format of Akka, Pekko, Play and Lagom.
//
// [Load] merges files, resolves their substitutions and returns a tree of [Value], each of which knows its file and
// line. A [Loader] adds defaults, another environment and partial results. [Parser] plugs the format into koanf.
package hocon
