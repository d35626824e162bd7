// build.mjs FOLDER   Bundles the page into FOLDER, and writes there the table of
// src/server/web_files.h, which holds each file compressed. The exports' flame graph goes there too.
import { createHash } from "node:crypto";
import { cpSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, extname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

/** @type {Record<string, string>} */
const CONTENT_TYPES = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

const web = dirname(fileURLToPath(import.meta.url));
const folder = resolve(process.argv[2] ?? "dist");

/** @param {string} name */
function tableRow(name) {
  const text = readFileSync(join(folder, name));
  const gzip = gzipSync(text, { level: 9 });
  const etag = `"${createHash("sha256").update(text).digest("hex").slice(0, 16)}"`;
  const strings = [`/${name}`, CONTENT_TYPES[extname(name)], etag].map((s) => JSON.stringify(s));
  return `    {${strings.join(", ")}, (const unsigned char[]){${gzip.join()}}, ${gzip.length}},\n`;
}

try {
  buildSync({
    absWorkingDir: web,
    entryPoints: { app: "src/main.tsx" },
    outdir: folder,
    bundle: true,
    minify: true,
    target: ["chrome123", "firefox120", "safari17.5"],
    logLevel: "warning",
  });
  // Not minified: these go into XML as they are, where a run of brackets could end their section.
  buildSync({
    absWorkingDir: web,
    entryPoints: ["src/flame/offline.ts", "src/flame/offline.css"],
    entryNames: "export/flame",
    outdir: folder,
    bundle: true,
    target: "es2021",
    logLevel: "warning",
  });
} catch {
  process.exit(1); // esbuild has said why
}
cpSync(join(web, "public"), folder, { recursive: true });

const rows = [...readdirSync(join(web, "public")), "app.js", "app.css"].map(tableRow).join("");
writeFileSync(
  join(folder, "web_files.c"),
  `#include "server/web_files.h"\n\nconst struct web_file web_files[] = {\n${rows}    {0},\n};\n`,
);
