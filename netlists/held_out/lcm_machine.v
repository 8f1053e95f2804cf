// Least common multiple and modular power, as a one-hot controller written with else-if.
module lcm_machine(input clk, rst, go, power, input [11:0] a, b, m,
                   output reg [23:0] answer, output idle);
  reg [6:0] at;
  reg [11:0] x, y, base, rounds;
  assign idle = at[0];
  always @(posedge clk)
    if (rst) at <= 1;
    else if (at[0]) begin
      x <= power ? 12'd1 : a; y <= b; base <= a; rounds <= 0;
      if (go) at <= power ? 16 : 2;
    end else if (at[1]) begin
      if (y == 0) at <= 4;
      else begin x <= y; y <= x % y; rounds <= rounds + 1; end
    end else if (at[2]) begin x <= base / (x | 12'd1); at <= 8; end
    else if (at[3]) begin answer <= x * b; at <= 1; end
    else if (at[4]) begin answer <= x * base; y <= y - 1; at <= 32; end
    else if (at[5]) begin x <= answer[11:0] % (m | 12'd1); at <= y[2:0] == 0 ? 64 : 16; end
    else begin answer <= x + rounds; at <= 1; end
endmodule
