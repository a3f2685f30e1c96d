package com.example.shop.web;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.example.shop.ShopTest;
import com.example.shop.catalog.Product;
import java.time.Duration;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.boot.test.web.server.LocalServerPort;
import org.springframework.http.HttpMethod;
import org.springframework.http.MediaType;
import org.springframework.web.client.HttpClientErrorException;
import org.springframework.web.client.RestClient;

class WebTest extends ShopTest {
    private RestClient http;
    private String token = "none";

    @BeforeEach
    void connect(@LocalServerPort int port) {
        http = RestClient.create("http://127.0.0.1:" + port);
    }

    private String call(HttpMethod method, String path) {
        return http.method(method).uri(path).header("Token", token).retrieve().body(String.class);
    }

    private String get(String path) {
        return call(HttpMethod.GET, path);
    }

    private String post(String path) {
        return call(HttpMethod.POST, path);
    }

    private void logIn(String phone) {
        post("/login/" + phone);
        String form = "code=" + redis.opsForValue().get(keys.of("login", "code", phone));
        token = http.post().uri("/login/" + phone + "/token").contentType(MediaType.APPLICATION_FORM_URLENCODED)
                .body(form).retrieve().body(String.class);
    }

    @Test
    void aVisitorMayOnlyRead() {
        assertThat(get("/products")).contains("桂花糕");
        assertThat(get("/products/1")).contains("西湖龙井");
        assertThatThrownBy(() -> get("/products/404")).isInstanceOf(HttpClientErrorException.NotFound.class);
        assertThatThrownBy(() -> post("/vouchers/9/orders")).isInstanceOf(HttpClientErrorException.Unauthorized.class);
    }

    @Test
    void aPhoneGetsFiveCodesAnHour() throws Exception {
        together(5, thread -> post("/login/13900000001"));
        assertThatThrownBy(() -> post("/login/13900000001"))
                .isInstanceOf(HttpClientErrorException.TooManyRequests.class);
    }

    @Test
    void everyRequestRefreshesItsToken() {
        logIn("13900000002");
        String key = keys.of("login", "token", token);
        redis.expire(key, Duration.ofMinutes(5));
        get("/products");
        assertThat(redis.getExpire(key)).isGreaterThan(25 * 60);
    }

    @Test
    void aUserShopsPlaysAndVotes() {
        logIn("13900000003");
        http.put().uri("/products").header("Token", token).body(new Product(9, "白牡丹", 1)).retrieve().toBodilessEntity();
        assertThat(get("/products/9")).contains("白牡丹");
        post("/vouchers/9/stock?count=5");
        assertThat(post("/vouchers/9/orders")).contains("ACCEPTED").containsPattern("\"orderId\":\"\\d+\"");
        assertThat(post("/vouchers/9/orders")).contains("ALREADY_BOUGHT");
        post("/boards/weekly?points=30");
        assertThat(get("/boards/weekly")).contains("\"*******0003\"", "\"score\":30.");
        post("/topics/点心/月饼");
        assertThat(post("/votes/月饼")).isEqualTo("true");
        assertThat(get("/topics/点心")).isEqualTo("[\"月饼\"]");
    }
}
