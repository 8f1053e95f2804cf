// A 2D geometry unit, in SystemVerilog with an enum and a packed struct.
module vector_unit(input logic [2:0] op, input logic [23:0] p, q, input logic [3:0] scale,
                   output logic signed [25:0] y);
  typedef struct packed { logic signed [11:0] x, y; } point;
  typedef enum logic [2:0] {DOT, CROSS, NORM, MANHATTAN, CHEBYSHEV, GROW, SHRINK} operation;
  point a, b;
  assign a = p;
  assign b = q;
  logic signed [11:0] ax, ay, bx, by;
  assign {ax, ay, bx, by} = {a, b};
  logic signed [12:0] dx, dy;
  assign dx = ax > bx ? ax - bx : bx - ax;
  assign dy = ay > by ? ay - by : by - ay;
  always_comb
    case (op)
      DOT: y = ax * bx + ay * by;
      CROSS: y = ax * by - ay * bx;
      NORM: y = ax * ax + ay * ay;
      MANHATTAN: y = dx + dy;
      CHEBYSHEV: y = dx > dy ? dx : dy;
      GROW: y = ax <<< scale;
      default: y = ax >>> scale;
    endcase
endmodule
