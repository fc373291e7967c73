"""Turns an exception or an HTTP status into a `Fault`."""

from collections.abc import Callable

from ciagent.agents.exceptions import RawFault, classify, classify_status
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.usercode.channel import ProcessEnded


class AgentFailed(Exception):
    """Carries a fault that was classified in the agent's own process."""

    def __init__(self, fault: RawFault) -> None:
        super().__init__(fault["message"])
        self.fault = read_fault(fault)


def fault_of(error: BaseException, hide: Callable[[str], str] = str) -> Fault:
    """`hide` removes further secrets from the message."""
    if isinstance(error, AgentFailed):
        return error.fault
    if isinstance(error, ProcessEnded):
        return Fault(FaultKind.CRASH, error.cause)
    return read_fault(classify(error, hide))


def read_fault(fault: RawFault) -> Fault:
    return Fault(FaultKind(fault["kind"]), fault["message"], fault["provider"])


def kind_of_status(status: int) -> FaultKind:
    return FaultKind(classify_status(status))
