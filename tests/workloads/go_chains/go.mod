module chains

go 1.16
