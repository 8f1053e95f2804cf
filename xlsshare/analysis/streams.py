"""Sorts an entity's ports into valid/ready streams, strobes and steady inputs."""

from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

from xlsshare.analysis.clock import find_clock
from xlsshare.analysis.port_names import handshake_role
from xlsshare.errors import InputError
from xlsshare.ir.boundary import Port
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Promises, ResetSignal
from xlsshare.ir.graph import Pin
from xlsshare.proof.streams import Stream
from xlsshare.support.words import listed

_MAX_STREAMS = 8  # the proof of the controller takes twice as long for each output
_MAX_LISTED_PORTS = 24


def ports_named(entity: Entity, glob: str, option: str, among: Sequence[Port]) -> list[Port]:
    """Find the ports that a glob matches. Raises InputError if there is none."""
    found = [port for port in among if port.name == glob or fnmatchcase(port.name, glob)]
    if not found:
        cause = f"{option} {glob!r} matches no port; it may match {_names(among)}"
        raise InputError(cause, entity.place)
    return found


def streams_of(entity: Entity, globs: Sequence[str], others: Collection[Pin]) -> tuple[Stream, ...]:
    """Make a stream of the ports of each glob. `others` are the clock, the reset and steady inputs.

    Raises InputError for ports that fit no stream.
    """
    if len(globs) > _MAX_STREAMS:
        raise InputError(f"at most {_MAX_STREAMS} streams can be given, not {len(globs)}")
    ports = [p for way in ("input", "output") for p in entity.ports(way) if p.pin() not in others]
    streams, taken = [], dict[str, str]()
    for glob in dict.fromkeys(globs):
        own = ports_named(entity, glob, "--stream", ports)
        for port in own:
            if taken.setdefault(port.name, glob) != glob:
                cause = f"both --stream {taken[port.name]!r} and {glob!r} match {port.name}"
                raise InputError(cause, port.place)
        streams.append(_stream(entity, glob, own))
    left = [port for port in ports if port.name not in taken]
    if assertions := [port for port in left if port.failure]:
        raise InputError("--stream cannot keep an rtl_assert; take it out", assertions[0].place)
    if outputs := [port for port in left if port.direction == "output"]:
        raise InputError(f"no stream has the outputs {_names(outputs)}", outputs[0].place)
    if left:
        cause = f"no stream has the inputs {_names(left)}"
        advice = "if they change only during a reset, name them with --steady"
        raise InputError(f"{cause}; {advice}", left[0].place)
    if len({each.is_input for each in streams}) < 2:
        raise InputError("--stream needs an input stream and an output stream", entity.place)
    return tuple(streams)


def _stream(entity: Entity, glob: str, ports: Sequence[Port]) -> Stream:
    roles: dict[str, list[Port]] = {"valid": [], "ready": []}
    for port in (port for port in ports if port.type.width == 1):
        if role := handshake_role(port.name):
            roles[role].append(port)
    for role, found in roles.items():
        if len(found) != 1:
            cause = f"--stream {glob!r} needs one port of one bit that is named like {role}"
            raise InputError(f"{cause}, and has {len(found)} among {_names(ports)}", entity.place)
    (valid,), (ready,) = roles.values()
    data = [port for port in ports if port not in (valid, ready)]
    wrong = [port for port in data if port.direction != valid.direction]
    if wrong or ready.direction == valid.direction:
        cause = (
            f"in --stream {glob!r}, the data must go the way of {valid.name}, and ready the other"
        )
        raise InputError(f"{cause}; that is not so for {_names(wrong or [ready])}", entity.place)
    return Stream(valid.pin(), ready.pin(), tuple(port.pin() for port in data))


def promises_of(
    entity: Entity, spacing: Mapping[str, int], steady: Sequence[str], reset: ResetSignal | None
) -> Promises:
    """Find the inputs that `--spacing` and `--steady` name. Raises InputError for a misfit."""
    edge = find_clock(entity)
    taken = {edge and edge.pin, reset and reset.pin}
    inputs = [port for port in entity.ports("input") if port.pin() not in taken]
    strobes = [port for port in inputs if port.type.width == 1]
    if unknown := [name for name in spacing if all(port.name != name for port in strobes)]:
        cause = f"--spacing needs an input of one bit, and {unknown[0]!r} is none"
        raise InputError(f"{cause}; there are {_names(strobes)}", entity.place)
    others = [port for port in inputs if port.name not in spacing]
    found = (
        port.pin() for glob in steady for port in ports_named(entity, glob, "--steady", others)
    )
    spacings = tuple((Pin("input", name), cycles) for name, cycles in spacing.items())
    return Promises(spacings, tuple(dict.fromkeys(found)), reset)


def likely_streams(entity: Entity) -> list[str]:
    """Guess globs for the streams, from prefixes that a valid and a ready have in common."""
    ports, found = [*entity.ports("input"), *entity.ports("output")], []
    for port in (port for port in ports if handshake_role(port.name) == "valid"):
        for length in range(1, len(port.name)):
            own = [each for each in ports if each.name.startswith(port.name[:length])]
            roles = sorted(filter(None, (handshake_role(each.name) for each in own)))
            if roles == ["ready", "valid"] and port.name[length - 1] == "_":
                found.append(f"{port.name[:length]}*")
                break
    return found if len(found) > 1 else []


def _names(ports: Sequence[Port]) -> str:
    return listed([port.name for port in ports], _MAX_LISTED_PORTS) or "none"
