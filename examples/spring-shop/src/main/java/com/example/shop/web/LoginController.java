package com.example.shop.web;

import com.example.shop.login.Logins;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

@RestController
@RequestMapping("/login/{phone:\\d{5,15}}")
class LoginController {
    private final Logins logins;

    LoginController(Logins logins) {
        this.logins = logins;
    }

    @PostMapping
    void sendCode(@PathVariable String phone) {
        if (!logins.sendCode(phone)) {
            throw new ResponseStatusException(HttpStatus.TOO_MANY_REQUESTS);
        }
    }

    /** The code is a form field, because URLs end up in access logs. */
    @PostMapping("/token")
    String logIn(@PathVariable String phone, @RequestParam String code) {
        return logins.logIn(phone, code).orElseThrow(() -> new ResponseStatusException(HttpStatus.UNAUTHORIZED));
    }
}
