import float32;
type F32 = float32::F32;
pub fn dot4(a: F32[4], b: F32[4]) -> F32 {
    let p0 = float32::mul(a[0], b[0]);
    let p1 = float32::mul(a[1], b[1]);
    let p2 = float32::mul(a[2], b[2]);
    let p3 = float32::mul(a[3], b[3]);
    float32::add(float32::add(float32::add(p0, p1), p2), p3)
}
