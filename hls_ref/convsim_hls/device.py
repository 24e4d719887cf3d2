"""C simulation as a device."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from convsim.core.catalogue import STOCK_CORE, Ip, built_in_name, find_description
from convsim.core.operation import Operation
from convsim.support.errors import InputError
from convsim.support.process import in_parallel, job_count
from convsim.vectors import Case, Result
from convsim_hls.build import CppBuilder, Executable, Optimisation
from convsim_hls.design import CppDesign, reference_design
from convsim_hls.execute import TIMED_OUT
from convsim_hls.matching import MismatchError, bind, built_lanes
from convsim_hls.preprocess import CompileError
from convsim_hls.schedule import Chain, chains, effort
from convsim_hls.session import CppSession, Outcome
from convsim_hls.signature import Signature
from convsim_hls.toolchain import find_toolchain

# Many times what the cores that we know take.
_BASE_SECONDS = {Optimisation.FAST: 1.0, Optimisation.LITERAL: 2.0}
_SECONDS_PER_EFFORT = {Optimisation.FAST: 40e-6, Optimisation.LITERAL: 200e-6}
_SECONDS_IF_UNKNOWN = 60
_SPOT_CHECK_SECONDS = 2
_MOST_TIMEOUTS = 5  # after these, waiting for every large case too would take many minutes
_LONGEST_TIMEOUT = 10_000_000
CARRIES_STATE = "a static or global variable carries state from one call to the next"
RunChains = Callable[[CppBuilder, list[Chain]], Iterator[Result]]


class CsimDevice:
    """Runs cases through `design`, or else through convsim's own core, built to suit each case.

    `timeout` is the processor time allowed to a case; by default it grows with the layer.
    Bounds are always checked. With `sanitize`, large cases too run unoptimised.
    """

    def __init__(
        self,
        design: CppDesign | None = None,
        *,
        sanitize: bool = False,
        timeout: float | None = None,
        jobs: int | None = None,
    ) -> None:
        if timeout is not None and not 0 < timeout <= _LONGEST_TIMEOUT:
            raise InputError(
                f"timeout is {timeout:g}, but it must be above 0 and at most {_LONGEST_TIMEOUT:,}"
            )
        self.design = design
        self.toolchain = find_toolchain()
        self.timeout = timeout
        self.jobs = job_count(jobs)
        self.companions: dict[Case, list[str]] = {}  # the calls that a fault of state needs too
        self._sanitize = sanitize
        self._builders: dict[CppDesign, CppBuilder] = {}

    @property
    def compiler_messages(self) -> str:
        """The errors and warnings of the builds so far."""
        return "".join(builder.messages for builder in self._builders.values())

    def builder(self, design: CppDesign | None = None) -> CppBuilder:
        design = design or self.design or reference_design()
        return self._builders.setdefault(design, CppBuilder(self.toolchain, design, self.jobs))

    def signature(self) -> Signature:
        """Raises CompileError."""
        return self.builder().program(Optimisation.LITERAL).signature

    def lanes(self, ip: Ip = STOCK_CORE) -> int | None:
        """The K of the user's design, if it compiles and its bus type tells."""
        description = find_description(ip)
        with contextlib.suppress(CompileError):
            return built_lanes(self.signature(), description) if self.design else None
        return None

    def run(self, cases: Sequence[Case], run_chains: RunChains | None = None) -> Iterator[Result]:
        """Builds at once, and runs the cases as their results are taken, small ones first.

        `run_chains` runs them elsewhere than on this machine.
        """
        groups: dict[CppBuilder, list[Case]] = {}
        for case in cases:
            groups.setdefault(self._builder_for(case), []).append(case)
        for builder, group in groups.items():
            with contextlib.suppress(CompileError):
                self.check_fit(
                    builder.program(Optimisation.LITERAL), [(c.name, c.layer) for c in group]
                )
        run_chains = run_chains or self._run_chains
        return (result for group in groups.items() for result in self._run_on(*group, run_chains))

    @contextlib.contextmanager
    def session(self) -> Iterator[Callable[[Case], Result]]:
        """One lasting process, which keeps its state from call to call as the hardware does."""
        optimisation = Optimisation.LITERAL if self._sanitize else Optimisation.FAST
        sessions: dict[CppBuilder, CppSession] = {}

        def call(case: Case) -> Result:
            builder = self._builder_for(case)
            try:
                self.check_fit(program := builder.program(optimisation), [(case.name, case.layer)])
            except CompileError as error:
                return _not_compiled(case, error)
            if builder not in sessions:
                sessions[builder] = stack.enter_context(CppSession(program))
            seconds = self.seconds(case.layer, optimisation)
            return sessions[builder].call(case.layer, case.before, seconds).result(case)

        with contextlib.ExitStack() as stack:
            yield call

    def seconds(self, layer: Operation, optimisation: Optimisation = Optimisation.FAST) -> float:
        """The processor time that a call is allowed."""
        # Unless a description gives its steps, they are only the size of its data.
        is_known = layer.steps() != Operation.steps(layer)
        base = _BASE_SECONDS[optimisation] if is_known else _SECONDS_IF_UNKNOWN
        return self.timeout or base + _SECONDS_PER_EFFORT[optimisation] * effort(layer)

    def _builder_for(self, case: Case) -> CppBuilder:
        if self.design:
            return self.builder()
        if not (ip := built_in_name(type(case.layer))):
            raise InputError(
                f"the case {case.name} is for a core of your own, so give its C++ with --source"
            )
        return self.builder(reference_design(case.layer.lanes, case.arithmetic, ip))

    def check_fit(self, program: Executable, calls: Sequence[tuple[str, Operation]]) -> None:
        """Refuses named calls that the program's top function cannot take."""
        signature = program.signature
        for name, layer in calls:
            bind(signature, layer.arguments)
            if not layer.ARGUMENTS or not (built := built_lanes(signature, type(layer))):
                continue
            has_words = any(shape[-1:] == (layer.lanes,) for shape in layer.shapes().values())
            if built != layer.lanes and has_words:
                raise MismatchError(
                    f"{signature.definition.name} is built for K = {built}, but the case "
                    f"{name} has K = {layer.lanes}; change K in the source, or make vectors "
                    f"with convsim golden --lanes {built}"
                )

    def _run_on(
        self, builder: CppBuilder, cases: list[Case], run_chains: RunChains
    ) -> Iterator[Result]:
        try:
            builder.program(Optimisation.LITERAL)
        except CompileError as error:
            yield from (_not_compiled(case, error) for case in cases)
            return
        yield from run_chains(builder, chains(cases, self._sanitize))

    def _run_chains(self, builder: CppBuilder, planned: list[Chain]) -> Iterator[Result]:
        hung: set[Case] = set()
        for results in in_parallel(lambda c: self.run_chain(builder, c, hung), planned, self.jobs):
            yield from results

    def run_chain(self, builder: CppBuilder, chain: Chain, hung: set[Case]) -> list[Result]:
        if not (case := chain.spot_check):
            return list(self._call_in_turn(builder, chain, hung).values())
        with ThreadPoolExecutor(1) as beside:
            check = functools.partial(_spot_check, builder, case)
            outcome_of = beside.submit(check).result if self.jobs > 1 else check
            results = self._call_in_turn(builder, chain, hung)
            if results[case].is_right and (outcome := outcome_of()).reply.ending.strays:
                results[case] = outcome.result(case)
        return list(results.values())

    def _call_in_turn(
        self, builder: CppBuilder, chain: Chain, hung: set[Case]
    ) -> dict[Case, Result]:
        """A case that is wrong after others runs again alone, to tell whether they caused it."""

        def call(case: Case) -> Result:
            outcome = session.call(
                case.layer, case.before, self.seconds(case.layer, chain.optimisation)
            )
            if outcome.reply.ending.status == TIMED_OUT:
                hung.add(case)
            if not (result := outcome.result(case)).is_right:
                session.restart()
            return result

        failures: dict[Case, Result] = {}
        passes: dict[Case, Result] = {}
        earlier = chain.cases[0]
        with CppSession(builder.program(chain.optimisation)) as session:
            for case in chain.calls:
                if len(hung) >= _MOST_TIMEOUTS and case not in passes:
                    fault = f"not run, because {_MOST_TIMEOUTS} other cases did not finish"
                    failures.setdefault(case, Result(case=case, faults=(fault,)))
                if case in failures:
                    continue
                is_first, result = session.is_fresh, call(case)
                if result.is_right:
                    passes.setdefault(case, result)
                elif is_first or not (case in passes or (alone := call(case)).is_right):
                    failures[case] = result if is_first else alone
                elif case in chain.cases:
                    fault = f"right as the first call, but wrong after {earlier.name}"
                    failures[case] = _with_state_fault(result, fault)
                    self.companions[case] = [c.name for c in passes if c is not case]
                else:
                    fault = f"right itself, but {case.name} is wrong after it"
                    failures.setdefault(earlier, _with_state_fault(passes[earlier], fault))
                    self.companions[earlier] = [case.name]
                earlier = case if case in passes else earlier
        return {case: failures.get(case) or passes[case] for case in chain.cases}


def _spot_check(builder: CppBuilder, case: Case) -> Outcome:
    with CppSession(builder.program(Optimisation.LITERAL)) as session:
        return session.call(case.layer, case.before, _SPOT_CHECK_SECONDS)


def _with_state_fault(result: Result, fault: str) -> Result:
    return dataclasses.replace(result, faults=(f"{fault}: {CARRIES_STATE}", *result.faults))


def _not_compiled(case: Case, error: CompileError) -> Result:
    return Result(case=case, faults=(f"compile error: {error.summary()}",))
