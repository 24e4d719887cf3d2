// Verilator's main loop for cocotb. Unlike cocotb's own, it makes the clock itself and runs the
// VPI scheduling phases only in time steps in which Python has had a turn.
#include <algorithm>
#include <cstdint>

#include "Vbench.h"
#include "Vbench__Syms.h"
#include "verilated.h"
#include "verilated_vpi.h"
#if VM_TRACE
#include "verilated_fst_c.h"
#endif

extern "C" void vlog_startup_routines_bootstrap();

constexpr int MOST_TURNS = 100;  // after which eval_step is left to report a loop of wires

// One edge of the clock. eval_step does the same, but through the run-time library, which is not
// optimised and would take longer than a small design does.
static inline void evaluate(Vbench& bench) {
#if HAS_REGIONS
#define REGION(name, ...) Vbench___024root___eval_##name(bench.rootp, ##__VA_ARGS__)
    REGION(sample);
    int turns = 0;
    while (REGION(ico, turns == 0))
        if (++turns > MOST_TURNS) return bench.eval_step();
    while (REGION(act) || REGION(inact) || REGION(nba) || REGION(obs) || REGION(react))
        if (++turns > MOST_TURNS) return bench.eval_step();
    REGION(postponed);
#elif HAS_ONE_EVAL
    Vbench___024root___eval(bench.rootp);
#else
    bench.eval_step();
#endif
}

static bool call_value_callbacks() {
    bool called = false;
    while (VerilatedVpi::callValueCbs()) called = true;
    return called;
}

// Applies what Python wrote and lets it react, until nothing changes.
static void settle(Vbench& bench) {
    do {
        VerilatedVpi::clearEvalNeeded();
        bench.eval_step();
        call_value_callbacks();
        VerilatedVpi::doInertialPuts();
        if (!VerilatedVpi::evalNeeded()) VerilatedVpi::callCbs(cbReadWriteSynch);
        VerilatedVpi::doInertialPuts();
    } while (VerilatedVpi::evalNeeded() || VerilatedVpi::hasCbs(cbReadWriteSynch));
    VerilatedVpi::callCbs(cbReadOnlySynch);
}

int main(int argc, char** argv) {
    VerilatedContext& context = *Verilated::threadContextp();
    context.commandArgs(argc, argv);
    context.fatalOnVpiError(false);
    context.threads(1);
    context.traceEverOn(VM_TRACE);
    Vbench bench{&context, ""};
#if VM_TRACE
    VerilatedFstC waves;
    bench.trace(&waves, 99);
    waves.open("convsim_waves.fst");
#endif
    bench.state_address = reinterpret_cast<uintptr_t>(bench.rootp->vlSymsp);
    bench.state_bytes = sizeof(Vbench__Syms);
    bench.clk = 0;
    bench.eval_step();
    vlog_startup_routines_bootstrap();
    VerilatedVpi::callCbs(cbStartOfSimulation);

    // A test that waits on nothing but `events` and timers says so, and saves the other checks.
    const bool watch_all = !*context.commandArgsPlusMatch("events_only");
    uint64_t next_edge = HALF_PERIOD_PS;
    uint64_t next_timer = 0;
    bool python_ran = true;
    while (!context.gotFinish()) {
        if (python_ran) {
            settle(bench);
            next_timer = VerilatedVpi::cbNextDeadline();
        }
#if VM_TRACE
        waves.dump(context.time());
#endif
#ifdef LAST_CLK
        // Nothing in the model heeds the falling edge, so it is enough to say that there was one.
        if (!watch_all && !python_ran && bench.clk) {
            const auto events = bench.events;
            while (next_edge + HALF_PERIOD_PS < next_timer && bench.events == events &&
                   !context.gotFinish()) {
                context.time(next_edge + HALF_PERIOD_PS);
                next_edge += 2 * HALF_PERIOD_PS;
                bench.rootp->LAST_CLK = 0;
                evaluate(bench);
            }
            python_ran = bench.events != events && call_value_callbacks();
            if (python_ran || context.gotFinish()) continue;
        }
#endif
        const uint64_t now = std::min(next_edge, next_timer);
        context.time(now);
        if (python_ran) python_ran = VerilatedVpi::callCbs(cbNextSimTime);
        if (now == next_timer) {
            VerilatedVpi::callTimedCbs();
            python_ran = true;
        }
        if (now == next_edge) {
            next_edge += HALF_PERIOD_PS;
            bench.clk = !bench.clk;
            // A trigger on the edge must see the values from before it.
            if (watch_all) python_ran |= call_value_callbacks();
            const auto events = bench.events;
            evaluate(bench);
            if (watch_all || bench.events != events) python_ran |= call_value_callbacks();
        }
    }
    bench.final();
    VerilatedVpi::callCbs(cbEndOfSimulation);
#if VM_TRACE
    waves.close();
#endif
    return context.errorCount() > 0;
}
