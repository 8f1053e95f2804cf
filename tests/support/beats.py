"""Holds a netlist's streams against its source's under Icarus, with stalls and resets."""

from tests.support import tools

_RUNS, _BEATS = 4, 24


def bench(entity, interval, reset):
    """A bench for the streams `s_*` and `m_*`. Each run follows a short one that a reset cuts off.

    The first run has no stall. In the last, the sink waits for valid. Other inputs are steady.
    """
    widths = {
        port.name: port.type.width for port in (*entity.ports("input"), *entity.ports("output"))
    }
    inputs = [port.name for port in entity.ports("input")]
    source, sink = (
        "{"
        + ", ".join(n for n in widths if n.startswith(s) and n[2:] not in ("valid", "ready"))
        + "}"
        for s in ("s_", "m_")
    )
    name, level = reset or ("idle", 1)
    steady = [n for n in inputs if not n.startswith(("s_", "m_", "clk", name))]
    settings = " ".join(f"{n} = $random(data);" for n in steady)
    restart = f"{name} = {level}; {settings} cycles(2); {name} = {1 - level};"
    ports = [
        f"reg [{w - 1}:0] {n} = 0;" if n in inputs else f"wire [{w - 1}:0] {n};"
        for n, w in widths.items()
    ]
    return f"""module bench;
      {" ".join(ports)}
      reg idle = 0, waits = 0, counts; reg [999:0] offered;
      integer run, sent = 0, stalls = 1, data = 2, beat = 3;
      {entity.name} dut({", ".join(f".{n}({n})" for n in widths)});
      task cycles(input integer n); repeat (n) begin #1 clk = 1; #1 clk = 0; end endtask
      always @(posedge clk) if ({name} == {level}) begin
        s_valid <= 0; sent <= 0; waits <= 0; beat = run;
      end else begin
        if (!s_valid || s_ready) begin
          s_valid <= 0; {source} <= ~{source};
          if (sent < {_BEATS} && (run == 0 || $random(stalls) % 3 == 0)) begin
            s_valid <= 1; sent <= sent + 1;
            {source} <= {{$random(beat), $random(beat), $random(beat)}};
          end
        end
        m_ready <= run == 0 || $random(stalls) % 3 == 0 && (run < {_RUNS - 1} || m_valid === 1);
        if (waits && (m_valid !== 1 || {sink} !== offered)) $display("unlawful");
        if (counts && m_valid !== 0 && m_ready) $display("= %0d %b %b", run, m_valid, {sink});
        waits <= m_valid && !m_ready; offered <= {sink};
      end
      initial begin
        for (run = 0; run < {_RUNS if reset else 1}; run = run + 1) begin
          counts = 0; {f"{restart} cycles({3 * interval} + run); {restart}" if reset else ""}
          counts = 1; cycles({_BEATS * (interval + 16) + 60});
        end
        $finish;
      end
    endmodule"""


def assert_same_beats(source, netlist, entity, interval, reset=("rst", 1)):
    """Assert that both give the same beats, and that the netlist never withdraws one."""
    text = bench(entity, interval, reset)
    wanted, got = (tools.run_icarus(text, each).splitlines() for each in (source, netlist))
    assert "unlawful" not in got
    wanted, got = ([line for line in each if line.startswith("=")] for each in (wanted, got))
    assert wanted
    assert not any("x" in line for line in wanted)
    assert got == wanted
