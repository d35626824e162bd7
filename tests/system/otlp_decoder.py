"""Runs where opentelemetry-proto is installed. Prints each request that a file holds as a line of
JSON, after checking that the published schema knows every field in it."""

import json
import sys
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2

for path in sys.argv[1:]:
    request = profiles_service_pb2.ExportProfilesServiceRequest.FromString(Path(path).read_bytes())
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "it has fields that the schema lacks"
    print(json.dumps(MessageToDict(request, preserving_proto_field_name=True)))
