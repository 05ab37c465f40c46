"""The part of the trace format that we declare is Perfetto's own."""

import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as perfettos

from gpu2perfetto.perfetto import packets_pb2 as ours

MESSAGES = ours.DESCRIPTOR.message_types_by_name


def shape(field):
    return field.number, field.type, field.is_repeated, field.is_packed, field.has_presence


def assert_enums_agree(part, whole):
    for name, enum in part.enum_types_by_name.items():
        for value in enum.values:
            assert value.number == whole.enum_types_by_name[name].values_by_name[value.name].number


def assert_is_part_of(part, whole):
    for field in part.fields:
        assert shape(field) == shape(whole.fields_by_name[field.name]), field.full_name
    for nested in part.nested_types:
        assert_is_part_of(nested, whole.nested_types_by_name[nested.name])
    assert_enums_agree(part, whole)


@pytest.mark.parametrize("name", MESSAGES)
def test_a_message_has_perfettos_fields(name):
    assert_is_part_of(MESSAGES[name], perfettos.DESCRIPTOR.message_types_by_name[name])


def test_the_clocks_have_perfettos_numbers():
    assert_enums_agree(ours.DESCRIPTOR, perfettos.DESCRIPTOR)
