"""Delta's protocol action: which features Pivot reads and writes, and the lowest protocol that has some."""

from collections.abc import Set

from pivot.datastores.delta.log import Json

COLUMN_MAPPING = "columnMapping"
TIMESTAMP_NTZ = "timestampNtz"
DELETION_VECTORS = "deletionVectors"
LOWEST: Json = {"minReaderVersion": 1, "minWriterVersion": 2}

_READER_FEATURES_VERSION, _WRITER_FEATURES_VERSION = 3, 7
# Before protocols listed their features, each came with a writer version.
_IMPLIED_SINCE = {
    "appendOnly": 2,
    "invariants": 2,
    "checkConstraints": 3,
    "changeDataFeed": 4,
    "generatedColumns": 4,
    COLUMN_MAPPING: 5,
    "identityColumns": 6,
}
# Those of the implied features that Pivot does not write matter only once a table uses them: see TableFormat.
_WRITTEN = {*_IMPLIED_SINCE, TIMESTAMP_NTZ, DELETION_VECTORS, "vacuumProtocolCheck"}
# A variant column is refused by its type; the feature alone does no harm.
_READ = _WRITTEN | {"v2Checkpoint", "typeWidening", "typeWidening-preview", "variantType", "variantType-preview"}


def unread_features(protocol: Json) -> list[str]:
    if protocol["minReaderVersion"] > _READER_FEATURES_VERSION:
        return [f"reader version {protocol['minReaderVersion']}"]
    return sorted(set(protocol.get("readerFeatures") or ()) - _READ)


def unwritten_features(protocol: Json) -> list[str]:
    if protocol["minWriterVersion"] > _WRITER_FEATURES_VERSION:
        return [f"writer version {protocol['minWriterVersion']}"]
    return sorted(writer_features(protocol) - _WRITTEN)


def writer_features(protocol: Json) -> set[str]:
    if protocol["minWriterVersion"] >= _WRITER_FEATURES_VERSION:
        return set(protocol.get("writerFeatures") or ())
    return {feature for feature, since in _IMPLIED_SINCE.items() if since <= protocol["minWriterVersion"]}


def allows_column_mapping(protocol: Json) -> bool:
    return protocol["minReaderVersion"] == 2 or COLUMN_MAPPING in (protocol.get("readerFeatures") or ())


def with_features(protocol: Json, needed: Set[str]) -> Json:
    """`needed` holds features that readers need too. A protocol never goes down."""
    present = writer_features(protocol)
    if needed <= present:
        return protocol
    if protocol["minWriterVersion"] < _WRITER_FEATURES_VERSION and needed == {COLUMN_MAPPING}:
        return {"minReaderVersion": 2, "minWriterVersion": _IMPLIED_SINCE[COLUMN_MAPPING]}
    for_readers = {*(protocol.get("readerFeatures") or ()), *needed, *(present & {COLUMN_MAPPING})}
    return {
        "minReaderVersion": _READER_FEATURES_VERSION,
        "minWriterVersion": _WRITER_FEATURES_VERSION,
        "readerFeatures": sorted(for_readers),
        "writerFeatures": sorted(present | needed),
    }
