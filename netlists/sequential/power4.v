// The fourth power of a sum, in four states of a one-hot controller. Each state has its own product.
module power4 (
    input clk, rst, start, input [15:0] a, b, output done, output reg [15:0] y
);
  reg [4:0] state;
  always @(posedge clk)
    if (rst) state <= 1;
    else if (start || !state[0]) state <= {state[3:0], state[4]};
  assign done = state[4];

  reg [15:0] sum, square, cube;
  always @(posedge clk) begin
    if (state[0]) sum <= a + b;
    if (state[1]) square <= sum * sum;
    if (state[2]) cube <= square * sum;
    if (state[3]) y <= cube * sum;
  end
endmodule
