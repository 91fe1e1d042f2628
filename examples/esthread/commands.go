package main

import "slices"

// The general flags, by what they are for.
var (
	always    = []string{"config", "quiet", "timeout"}
	onServer  = []string{"url", "ca-cert", "client-cert", "client-key", "compress", "silence-limit"}
	inLedger  = []string{"thread", "database", "channel"}
	inChannel = slices.Concat(inLedger, []string{"mirror", "indices", "shapes", "control-index", "relations-index"})
	paced     = []string{"batch-size"}
	asJSON    = []string{"json"}

	inThread    = slices.Concat(always, []string{"thread"})
	subscribing = slices.Concat(inThread, []string{"channel"})
	moving      = slices.Concat(always, onServer, paced, asJSON)
	operating   = slices.Concat(moving, inChannel)
)

// commands is in the order of the help text.
var commands = []command{
	{
		heading: "Keeping indices and the thread in step",
		name:    "publish", setup: setupPublish, uses: operating,
		summary: "Copy documents and their edits into the thread",
		example: "esthread publish --channel fleet --indices 'ships:starship, planets'",
	},
	{
		name: "refresh", setup: setupRefresh, uses: operating,
		summary: "Copy items into the indices; without --soft, this undoes the edits made there",
		example: "esthread refresh --channel fleet --indices ships:starship --soft",
	},
	{
		name: "sync", setup: setupSync, uses: operating,
		summary: "Publish and then refresh softly, once; for a mirror, refresh",
		example: "esthread sync --channel fleet --indices ships:starship",
	},
	{
		name: "verify", setup: setupVerify, uses: operating,
		summary: "Compare both sides, item by item",
		example: "esthread verify --channel fleet --indices ships:starship --log verify.html",
	},
	{
		name: "reset", setup: setupReset, uses: operating,
		summary: "Remove the copies of ended subscriptions",
		example: "esthread reset --channel depot --all --unsubscribe",
	},
	{
		name: "conflicts", setup: setupConflicts, uses: slices.Concat(always, inLedger),
		summary: "Print what both sides changed, as JSON lines",
		example: "esthread conflicts --channel fleet",
	},
	{
		name: "resolve", args: "ID...", setup: setupResolve, uses: operating,
		summary: "Settle conflicts with one side's values. An id is an item's, or its document's",
		example: "esthread resolve 12 --keep index --channel fleet --indices ships:starship",
	},
	{
		name: "follow", setup: setupFollow, uses: slices.Concat(always, onServer, inChannel, paced),
		summary: "Keep the channel in step until stopped",
		example: "esthread follow --repair-every 24h --listen 9464",
	},
	{
		name: "status", setup: setupStatus, uses: slices.Concat(always, onServer, inChannel, asJSON),
		summary: "Print how the channel stands or, with no channel, list those that there are",
		example: "esthread status --channel fleet",
	},
	{
		name: "rebuild", args: "[INDEX]", setup: setupRebuild, uses: operating,
		summary: "Give a mirror's indices their settings and mappings, with no downtime",
		example: "esthread rebuild products",
	},
	{
		name: "drop", setup: setupDrop, uses: slices.Concat(always, inLedger),
		summary: "Remove a retired channel from the ledger",
		example: "esthread drop --channel depot",
	},
	{
		heading: "Views of your own tables",
		name:    "init", args: "TABLE", setup: setupInit, uses: slices.Concat(always, []string{"database", "channel", "url"}),
		summary: "Print a settings file with a view of a table of --database",
		example: "esthread init products --database shop.db > esthread.yaml",
	},
	{
		name: "install", setup: setupInstall, uses: slices.Concat(always, []string{"database", "thread"}),
		summary: "Add the views' triggers and tables to the database",
		example: "esthread install --print > migration.sql",
	},
	{
		name: "uninstall", args: "[INDEX...]", setup: setupUninstall, uses: slices.Concat(always, []string{"database"}),
		summary: "Remove the triggers and tables of these views, or of all in the settings",
		example: "esthread uninstall products",
	},
	{
		heading: "The thread",
		name:    "thread get", args: "ID...", setup: setupThreadGet, uses: inThread,
		summary: "Print items as JSON lines",
		example: "esthread thread get es:fleet:ships:12",
	},
	{
		name: "thread set", args: "ID [NAME=JSON...]", setup: setupThreadSet, uses: inThread,
		summary: "Give an item these properties, and leave the rest of it alone",
		example: `esthread thread set es:fleet:ships:12 crew=2 title='"X-wing"'`,
	},
	{
		name: "thread link", args: "ID NAME TARGET", setup: setupThreadLink, uses: inThread,
		summary: "Add a link from an item",
		example: "esthread thread link es:fleet:ships:12 Contains r2",
	},
	{
		name: "thread unlink", args: "ID NAME TARGET", setup: setupThreadUnlink, uses: inThread,
		summary: "Remove a link from an item",
		example: "esthread thread unlink es:fleet:ships:12 Contains r2",
	},
	{
		name: "thread export", setup: setupThreadExport, uses: inThread,
		summary: "Print every item as a JSON line",
		example: "esthread thread export --stamp > items.jsonl",
	},
	{
		name: "thread import", args: "FILE", setup: setupThreadImport, uses: slices.Concat(inThread, []string{"channel", "json"}),
		summary: "Create or wholly replace items and their links, from lines as export prints",
		example: "esthread thread import items.jsonl --dry-run",
	},
	{
		name: "thread delete", args: "ID...", setup: setupThreadDelete, uses: inThread,
		summary: "Delete items",
		example: "esthread thread delete es:fleet:ships:12",
	},
	{
		name: "thread subscribe", args: "[ID...]", setup: setupThreadSubscribe, uses: subscribing,
		summary: "Subscribe the channel to items or shapes",
		example: "esthread thread subscribe --channel depot --shape starship",
	},
	{
		name: "thread unsubscribe", args: "[ID...]", setup: setupThreadUnsubscribe, uses: subscribing,
		summary: "End subscriptions of the channel",
		example: "esthread thread unsubscribe --channel depot --shape starship",
	},
	{
		heading: "Indices and files",
		name:    "indices", args: "[PATTERN...]", setup: setupIndices, uses: slices.Concat(always, onServer, asJSON),
		summary: "List indices, aliases and data streams",
		example: "esthread indices 'logs-*'",
	},
	{
		name: "schema", args: "INDEX", setup: setupSchema, uses: slices.Concat(always, onServer, asJSON),
		summary: "List an index's fields and their types",
		example: "esthread schema ships",
	},
	{
		name: "read", args: "INDEX...", setup: setupRead, uses: slices.Concat(always, onServer, paced),
		summary: "Print documents as JSON lines, CSV or GeoJSON",
		example: "esthread read ships --format csv --fields _id,title,crew --limit 100",
	},
	{
		name: "write", args: "INDEX FILE...", setup: setupWrite, uses: moving,
		summary: "Write CSV, JSON, GeoJSON or bulk files to an index. A FILE may be gzipped, or - for standard input",
		example: "esthread write stops stops.csv --id code --lat north --lon east",
	},
	{
		name: "dump", args: "INDEX... FILE", setup: setupDump, uses: moving,
		summary: "Save indices to one file, with their definitions and aliases",
		example: "esthread dump ships planets fleet.ndjson.gz",
	},
	{
		name: "restore", args: "FILE", setup: setupRestore, uses: moving,
		summary: "Make the indices of a dump, or go on with that",
		example: "esthread restore ships.ndjson.gz --as ships-again",
	},
	{
		name: "copy", args: "SOURCE TARGET", setup: setupCopy, uses: slices.Concat(moving, []string{"thread", "database"}),
		summary: "Copy an index, or its changes since the last copy",
		example: "esthread copy ships ships-2 --schema new.json --swap ships-live",
	},
	{
		name: "diff", args: "A B", setup: setupDiff, uses: moving,
		summary: "Compare two indices: documents, mappings and settings",
		example: "esthread diff ships ships --to https://other.example:9200",
	},
	{
		heading: "This program",
		name:    "completion", args: "SHELL", setup: setupCompletion,
		summary: "Print the completions for bash, zsh or fish",
		example: "source <(esthread completion bash)",
	},
	{
		name: "version", setup: setupVersion, uses: asJSON,
		summary: "Print the version",
		example: "esthread version",
	},
}
