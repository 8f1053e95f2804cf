// One of three scaled inputs. The module's user never sets two bits of `pick`.
module picked (
    input [2:0] pick, input [11:0] a, b, c, ka, kb, kc, output [23:0] y
);
  assign y = (pick[0] ? a * ka : 0) | (pick[1] ? b * kb : 0) | (pick[2] ? c * kc : 0);
endmodule
